/* The law of `hil init --law` as an FMU, against the standard's own headers. FMI is 2 or 3. */
#include <stdlib.h>
#include <string.h>

enum { V, GAMMA, H, ALPHA, Q, V_REF, V_RATE, H_REF, H_RATE, PHI0, ELEVATOR0, PHI, ELEVATOR, CLIMB, K_ALTITUDE, COUNT };
static double x[COUNT] = {[K_ALTITUDE] = 0.2}, integral[2], clock_s; /* global, as in much generated code */
static int steps, fails_at = -1, crashes;

static int step(double time, double dt) {
    if (steps == fails_at && crashes) *(volatile int *)0 = 0;
    if (steps == fails_at || time < clock_s - 1e-9 || time > clock_s + 1e-9) return 3;
    double slow = x[V_REF] - x[V];
    x[CLIMB] = x[H_RATE] + x[K_ALTITUDE] * (x[H_REF] - x[H]);
    double steep = x[GAMMA] - x[CLIMB] / x[V];
    double feedback[2] = {0.02 * x[V_RATE] + 0.04 * slow, 30 * steep + 8.5 * x[ALPHA] + 1.4 * x[Q]};
    double rate[2] = {0.02 * slow, 12 * steep};
    for (int i = 0; i < 2; i++) {
        if (!steps) integral[i] = x[PHI0 + i] - feedback[i];
        x[PHI + i] = integral[i] + feedback[i];
        integral[i] += rate[i] / (1 / dt);
    }
    steps++, clock_s = time + dt;
    return 0;
}

static int set(const unsigned *r, size_t n, const double *v) { while (n--) x[r[n]] = v[n]; return 0; }
static int get(const unsigned *r, size_t n, double *v) { while (n--) v[n] = x[r[n]]; return 0; }

#if FMI == 2
#include "fmi2Functions.h"
static const fmi2CallbackFunctions *host;
fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *given, fmi2Boolean visible, fmi2Boolean logging) {
    host = given;
    return type == fmi2CoSimulation && !strcmp(guid, "token") && !strncmp(resources, "file:", 5) ? x : NULL;
}
fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean a, fmi2Real b, fmi2Real start, fmi2Boolean d, fmi2Real e) { clock_s = start; return 0; }
fmi2Status fmi2EnterInitializationMode(fmi2Component c) { return 0; }
fmi2Status fmi2ExitInitializationMode(fmi2Component c) { return 0; }
fmi2Status fmi2Terminate(fmi2Component c) { return 0; }
void fmi2FreeInstance(fmi2Component c) {}
fmi2Status fmi2SetReal(fmi2Component c, const fmi2ValueReference r[], size_t n, const fmi2Real v[]) { return set(r, n, v); }
fmi2Status fmi2GetReal(fmi2Component c, const fmi2ValueReference r[], size_t n, fmi2Real v[]) { return get(r, n, v); }
fmi2Status fmi2SetInteger(fmi2Component c, const fmi2ValueReference r[], size_t n, const fmi2Integer v[]) { fails_at = *v; return 0; }
fmi2Status fmi2SetBoolean(fmi2Component c, const fmi2ValueReference r[], size_t n, const fmi2Boolean v[]) { crashes = *v; return 0; }
fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real dt, fmi2Boolean final) {
    fmi2Status status = step(time, dt);
    if (status) host->logger(host->componentEnvironment, "law", status, "error", "gave up at %d", steps);
    return status;
}
#else
#include "fmi3Functions.h"
static fmi3InstanceEnvironment host;
static fmi3LogMessageCallback say;
fmi3Instance fmi3InstantiateCoSimulation(fmi3String name, fmi3String token, fmi3String resources, fmi3Boolean a, fmi3Boolean b,
        fmi3Boolean events, fmi3Boolean early, const fmi3ValueReference r[], size_t n, fmi3InstanceEnvironment environment,
        fmi3LogMessageCallback log, fmi3IntermediateUpdateCallback update) {
    host = environment, say = log;
    return !strcmp(token, "token") && !events && !n ? x : NULL;
}
fmi3Status fmi3EnterInitializationMode(fmi3Instance c, fmi3Boolean a, fmi3Float64 b, fmi3Float64 start, fmi3Boolean d, fmi3Float64 e) { clock_s = start; return 0; }
fmi3Status fmi3ExitInitializationMode(fmi3Instance c) { return 0; }
fmi3Status fmi3Terminate(fmi3Instance c) { return 0; }
void fmi3FreeInstance(fmi3Instance c) {}
fmi3Status fmi3SetFloat64(fmi3Instance c, const fmi3ValueReference r[], size_t n, const fmi3Float64 v[], size_t m) { return n == m ? set(r, n, v) : 3; }
fmi3Status fmi3GetFloat64(fmi3Instance c, const fmi3ValueReference r[], size_t n, fmi3Float64 v[], size_t m) { return n == m ? get(r, n, v) : 3; }
fmi3Status fmi3GetFloat32(fmi3Instance c, const fmi3ValueReference r[], size_t n, fmi3Float32 v[], size_t m) { while (n--) v[n] = x[r[n]]; return 0; }
fmi3Status fmi3SetInt32(fmi3Instance c, const fmi3ValueReference r[], size_t n, const fmi3Int32 v[], size_t m) { fails_at = *v; return 0; }
fmi3Status fmi3SetBoolean(fmi3Instance c, const fmi3ValueReference r[], size_t n, const fmi3Boolean v[], size_t m) { crashes = *v; return 0; }
fmi3Status fmi3DoStep(fmi3Instance c, fmi3Float64 time, fmi3Float64 dt, fmi3Boolean final, fmi3Boolean *event, fmi3Boolean *end,
                      fmi3Boolean *early, fmi3Float64 *reached) {
    fmi3Status status = step(time, dt);
    *event = *end = *early = 0, *reached = time + dt;
    if (status) say(host, status, "error", "gave up at 5");
    return status;
}
#endif
