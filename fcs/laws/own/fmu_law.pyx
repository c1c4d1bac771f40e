"""Steps a co-simulation FMU as a law: set its inputs, step it by one tick, and read its outputs."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fcs.laws.own.holding cimport hold
from fcs.laws.own.native cimport NativeLaw
from fcs.types cimport MAX_SIGNALS, N_INPUTS, N_REFERENCES, N_STATES, Sample


cdef extern from "fmi.h" nogil:
    enum:
        FMI_EXIT
        FMI_SET
        FMI_GET
        FMI_TERMINATE
        FMI_FUNCTIONS
    ctypedef struct Fmi:
        int version
        void* function[FMI_FUNCTIONS]
        void* instance
        char message[256]
    bint fmi_instantiate(Fmi* fmi, const char* token, const char* resources)
    bint fmi_transfer(Fmi* fmi, void* function, const unsigned int* references, size_t count, void* values)
    bint fmi_plain(Fmi* fmi, int which)
    bint fmi_enter(Fmi* fmi)
    bint fmi_step(Fmi* fmi, double time, double step)
    void fmi_free(Fmi* fmi)

cdef enum:
    N_OFFERED = N_STATES + N_REFERENCES + N_INPUTS  # in the order of fmu_model.INPUTS


@cython.final
cdef class FmuLaw(NativeLaw):
    cdef Fmi fmi
    cdef bint initialised
    cdef int64_t steps
    cdef const char* token
    cdef const char* resources
    cdef int input_count
    cdef unsigned int input_references[N_OFFERED]
    cdef int input_sources[N_OFFERED]
    cdef double inputs[N_OFFERED]
    cdef unsigned int output_references[N_INPUTS + MAX_SIGNALS]
    cdef double outputs[N_INPUTS + MAX_SIGNALS]
    cdef int single_count  # how many of the last outputs are single precision
    cdef void* single_getter
    # The parameter that is being set:
    cdef void* setter
    cdef unsigned int parameter
    cdef void* value

    def __init__(self, session, library, int version, functions, token, resources, inputs, outputs):
        """Each of `inputs` pairs a value reference with an index into fmu_model.INPUTS."""
        NativeLaw.__init__(self, session, library, len(outputs) - N_INPUTS)
        self.fmi.version = version
        for i, address in enumerate(functions):
            self.fmi.function[i] = <void*><size_t>address
        self.input_count = len(inputs)
        for i, (reference, source) in enumerate(inputs):
            self.input_references[i], self.input_sources[i] = reference, source
        for i, reference in enumerate(outputs):
            self.output_references[i] = reference
        self.token, self.resources = token, resources
        self.call(instantiate)

    def read_singles(self, size_t getter, int count):
        """Read the last `count` outputs in single precision, using `getter`."""
        self.single_getter, self.single_count = <void*>getter, count

    def set_parameter(self, setter, unsigned int reference, size_t address):
        """Set a parameter to the value at `address`, which must have the setter's type."""
        self.setter = <void*><size_t>self.library.function(setter)
        self.parameter, self.value = reference, <void*>address
        if not self.failed:
            self.call(set_parameter)

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        cdef double offered[N_OFFERED]
        cdef int i
        if not hold(&self.held, sample, self.needed) or self.failed:
            return
        memcpy(offered, self.held.state, sizeof(self.held.state))
        memcpy(offered + N_STATES, sample.reference, sizeof(sample.reference))
        memcpy(offered + N_STATES + N_REFERENCES, self.engaged, sizeof(self.engaged))
        for i in range(self.input_count):
            self.inputs[i] = offered[self.input_sources[i]]
        if self.call(step):
            memcpy(command, self.outputs, N_INPUTS * sizeof(double))
            memcpy(self.signals, self.outputs + N_INPUTS, self.signal_count * sizeof(double))

    cdef void coast(self, const double* command) noexcept nogil:
        """Step the FMU on its previous inputs, so that its clock does not fall behind."""
        if self.initialised and not self.failed:
            self.call(step)

    cdef const char* advance_fmu(self) noexcept nogil:
        """Step the FMU by one tick. Return NULL, or a message that says what failed."""
        cdef Fmi* fmi = &self.fmi
        if not self.initialised and not fmi_enter(fmi):
            return "entering initialisation failed"
        if not fmi_transfer(fmi, fmi.function[FMI_SET], self.input_references, self.input_count, self.inputs):
            return "setting its inputs failed"
        if not self.initialised and not fmi_plain(fmi, FMI_EXIT):
            return "its initialisation failed"
        self.initialised = True
        if not fmi_step(fmi, self.steps * self.dt, self.dt):
            return "its step failed, or it asked to end"
        self.steps += 1
        if not self.read_outputs():
            return "reading its outputs failed"
        return NULL

    cdef bint read_outputs(self) noexcept nogil:
        cdef float singles[MAX_SIGNALS]
        cdef int i, doubles = N_INPUTS + self.signal_count - self.single_count
        cdef const unsigned int* references = self.output_references
        if not fmi_transfer(&self.fmi, self.single_getter, references + doubles, self.single_count, singles):
            return False
        for i in range(self.single_count):
            self.outputs[doubles + i] = singles[i]
        return fmi_transfer(&self.fmi, self.fmi.function[FMI_GET], references, doubles, self.outputs)

    cdef describe_failure(self):
        logged = self.fmi.message.decode("utf-8", "replace").strip()
        return NativeLaw.describe_failure(self) + (f": {logged}" if logged else "")

    def close(self):
        if self.library and self.fmi.instance and not self.crashed:
            self.call(release)
        NativeLaw.close(self)


cdef void instantiate(void* law) noexcept nogil:
    if not fmi_instantiate(&(<FmuLaw>law).fmi, (<FmuLaw>law).token, (<FmuLaw>law).resources):
        (<FmuLaw>law).failure_text = "it could not be instantiated"


cdef void set_parameter(void* law) noexcept nogil:
    if not fmi_transfer(
        &(<FmuLaw>law).fmi, (<FmuLaw>law).setter, &(<FmuLaw>law).parameter, 1, (<FmuLaw>law).value
    ):
        (<FmuLaw>law).failure_text = "it refused a parameter"


cdef void step(void* law) noexcept nogil:
    (<FmuLaw>law).failure_text = (<FmuLaw>law).advance_fmu()


cdef void release(void* law) noexcept nogil:
    if (<FmuLaw>law).initialised and not (<FmuLaw>law).failed:
        fmi_plain(&(<FmuLaw>law).fmi, FMI_TERMINATE)
    fmi_free(&(<FmuLaw>law).fmi)
