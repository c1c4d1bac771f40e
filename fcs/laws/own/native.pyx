"""Laws that are a user's machine code, called on the tick thread without the GIL."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from fcs.laws.law cimport Law
from fcs.laws.own.holding cimport hold
from fcs.types cimport ELEVATOR, N_REFERENCES, PHI, Sample

import signal

from fcs.errors import InputError
from fcs.laws.spec import LawError


cdef extern from "guard.h" nogil:
    enum: GUARD_EXITED
    void guard_install()
    void guard_check_heap(int crash)
    int guard_call(Guarded function, void* argument)

cdef extern from "fahv_law.h" nogil:
    enum:
        FAHV_LAW_VERSION
        FAHV_MAX_SIGNALS
        FAHV_MAX_SETTINGS
    ctypedef struct fahv_session:
        double rate_hz
        int64_t delay_ticks
        int64_t tick
        double actuators[2]
        double minimum[2]
        double maximum[2]
    ctypedef struct fahv_input:
        int64_t tick
        double time_s
        uint32_t valid
        double state[11]
        double velocity_ref_ft_s
    ctypedef struct fahv_output:
        double phi
        double elevator_rad
        double* signals
    ctypedef struct fahv_setting:
        const char* name
        double value
    ctypedef struct fahv_law_v1:
        int32_t version
        uint32_t needs
        const fahv_setting* settings
        const char** signals
        const char* (*start)(const fahv_session* session, const double* settings) noexcept nogil
        const char* (*step)(const fahv_input* measured, fahv_output* out) noexcept nogil
        void (*stop)() noexcept nogil

cdef extern from * nogil:
    """
    #include <stddef.h>
    #define REFERENCES_OF(input) ((char *)(input) + offsetof(fahv_input, velocity_ref_ft_s))
    #define SIGNAL_NAME(law, i) ((law)->signals[i])
    """
    void* REFERENCES_OF(fahv_input* measured)
    const char* SIGNAL_NAME(const fahv_law_v1* law, int index)

ctypedef const char* (*Retune)(const double* settings) noexcept nogil


cdef class NativeLaw(Law):
    def __init__(self, session, library, int signal_count):
        Law.__init__(self, session)
        self.declare(signal_count)
        self.library = library
        guard_install()

    cdef bint call(self, Guarded function) noexcept nogil:
        """Call `function` on this law under the crash guard. Return False if the law has failed."""
        cdef int ending = guard_call(function, <void*>self)
        if ending > 0:
            guard_check_heap(ending)
        if ending or self.failure_text:
            with gil:
                self.crashed = ending != 0
                if ending == GUARD_EXITED:
                    self.fail(LawError("it called exit"))
                elif ending:
                    self.fail(LawError(f"it crashed with {signal.Signals(ending).name}"))
                else:
                    self.fail(LawError(self.describe_failure()))
                self.failure_text = NULL
        return not self.failed

    cdef describe_failure(self):
        return self.failure_text.decode("utf-8", "replace")

    def close(self):
        """Unload the library, unless it crashed: its state is then unsafe, so none of its code runs again."""
        if self.library and not self.crashed:
            self.library.close()
        self.library = None


def describe(size_t address):
    """Return the needed states, the settings with their defaults, and the signals of a `fahv_law`."""
    cdef const fahv_law_v1* law = <const fahv_law_v1*>address
    cdef int i = 0
    if law.version != FAHV_LAW_VERSION:
        raise ValueError(f"its fahv_law.h is version {law.version}, and ours is {FAHV_LAW_VERSION}")
    if not law.step:
        raise ValueError("its fahv_law has no step")
    settings, signals = [], []
    while law.settings and law.settings[i].name:
        if i == FAHV_MAX_SETTINGS:
            raise ValueError(f"it has more than {FAHV_MAX_SETTINGS} settings")
        settings.append((law.settings[i].name.decode("utf-8"), law.settings[i].value))
        i += 1
    i = 0
    while law.signals and i <= FAHV_MAX_SIGNALS and SIGNAL_NAME(law, i):
        signals.append(SIGNAL_NAME(law, i).decode("utf-8"))
        i += 1
    return law.needs, settings, signals


@cython.final
cdef class CLaw(NativeLaw):
    cdef const fahv_law_v1* law
    cdef fahv_session session
    cdef double settings[FAHV_MAX_SETTINGS]
    cdef fahv_input measured
    cdef fahv_output out
    cdef Retune retune_function
    cdef const char* refusal

    def __init__(self, session, library, size_t address, settings, int signal_count):
        NativeLaw.__init__(self, session, library, signal_count)
        self.law = <const fahv_law_v1*>address
        self.session = {name: getattr(session, name) for name in session.__struct_fields__}
        for i, value in enumerate(settings):
            self.settings[i] = value
        if self.law.start:
            self.call(start_c)

    def retune(self, symbol, settings):
        """Pass new `settings` to the library function named `symbol`."""
        before, self.refusal = self.settings, NULL
        self.retune_function = <Retune><size_t>self.library.address(symbol)
        for i, value in enumerate(settings):
            self.settings[i] = value
        if self.call(retune_c) and self.refusal:
            self.settings = before
            raise InputError(self.refusal.decode("utf-8", "replace"))

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        if not hold(&self.held, sample, self.needed) or self.failed:
            return
        self.measured.tick, self.measured.time_s, self.measured.valid = tick, tick * self.dt, sample.valid
        memcpy(self.measured.state, self.held.state, sizeof(self.held.state))
        memcpy(REFERENCES_OF(&self.measured), sample.reference, N_REFERENCES * sizeof(double))
        self.out.phi, self.out.elevator_rad = command[PHI], command[ELEVATOR]
        self.out.signals = self.signals
        if self.call(step_c):
            command[PHI], command[ELEVATOR] = self.out.phi, self.out.elevator_rad

    def close(self):
        if self.library and not self.crashed and self.law.stop:
            self.call(stop_c)
        NativeLaw.close(self)


cdef void start_c(void* law) noexcept nogil:
    (<CLaw>law).failure_text = (<CLaw>law).law.start(&(<CLaw>law).session, (<CLaw>law).settings)


cdef void step_c(void* law) noexcept nogil:
    (<CLaw>law).failure_text = (<CLaw>law).law.step(&(<CLaw>law).measured, &(<CLaw>law).out)


cdef void retune_c(void* law) noexcept nogil:
    (<CLaw>law).refusal = (<CLaw>law).retune_function((<CLaw>law).settings)


cdef void stop_c(void* law) noexcept nogil:
    (<CLaw>law).law.stop()
