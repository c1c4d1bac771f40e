/* The few functions of FMI 2.0 and 3.0 co-simulation that a law needs, behind one set of calls. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { FMI_INSTANTIATE, FMI_SET_UP, FMI_ENTER, FMI_EXIT, FMI_SET, FMI_GET, FMI_STEP, FMI_TERMINATE, FMI_FREE,
       FMI_FUNCTIONS };
enum { FMI_WARNING = 1 }; /* a higher status is a failure, in both versions */

typedef struct {
    int version;
    void *function[FMI_FUNCTIONS], *instance;
    void *callbacks[5]; /* fmi2CallbackFunctions, which must outlast the instance */
    char message[256];  /* the last failure message that the FMU logged */
} Fmi;

#define FMI_CALL(fmi, which, result, ...) ((result (*)(__VA_ARGS__))(fmi)->function[which])

static void fmi2_log(void *fmi, const char *name, int status, const char *category, const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (fmi && status > FMI_WARNING) vsnprintf(((Fmi *)fmi)->message, sizeof ((Fmi *)fmi)->message, format, values);
    va_end(values);
}

static void fmi3_log(void *fmi, int status, const char *category, const char *text) {
    fmi2_log(fmi, "", status, category, "%s", text);
}

static bool fmi_instantiate(Fmi *fmi, const char *token, const char *resources) {
    void *callbacks[] = {(void *)fmi2_log, (void *)calloc, (void *)free, NULL, fmi};
    for (int i = 0; i < 5; i++) fmi->callbacks[i] = callbacks[i];
    if (fmi->version == 2)
        fmi->instance = FMI_CALL(fmi, FMI_INSTANTIATE, void *, const char *, int, const char *, const char *,
                                 void *, int, int)("law", 1, token, resources, fmi->callbacks, 0, 0);
    else
        fmi->instance = FMI_CALL(fmi, FMI_INSTANTIATE, void *, const char *, const char *, const char *, bool, bool,
                                 bool, bool, void *, size_t, void *, void *, void *)(
            "law", token, resources, false, false, false, false, NULL, 0, fmi, (void *)fmi3_log, NULL);
    return fmi->instance;
}

/* Calls `function`, which is any typed setter or getter; `values` must have its type. */
static bool fmi_transfer(Fmi *fmi, void *function, const unsigned *references, size_t count, void *values) {
    if (!count) return true;
    if (fmi->version == 2)
        return ((int (*)(void *, const unsigned *, size_t, void *))function)(
                   fmi->instance, references, count, values) <= FMI_WARNING;
    return ((int (*)(void *, const unsigned *, size_t, void *, size_t))function)(
               fmi->instance, references, count, values, count) <= FMI_WARNING;
}

/* Calls a function that takes only the instance: FMI_EXIT or FMI_TERMINATE. */
static bool fmi_plain(Fmi *fmi, int which) { return FMI_CALL(fmi, which, int, void *)(fmi->instance) <= FMI_WARNING; }

static bool fmi_enter(Fmi *fmi) {
    if (fmi->version == 3)
        return FMI_CALL(fmi, FMI_ENTER, int, void *, bool, double, double, bool, double)(
                   fmi->instance, false, 0, 0, false, 0) <= FMI_WARNING;
    return FMI_CALL(fmi, FMI_SET_UP, int, void *, int, double, double, int, double)(
               fmi->instance, 0, 0, 0, 0, 0) <= FMI_WARNING && fmi_plain(fmi, FMI_ENTER);
}

static bool fmi_step(Fmi *fmi, double time, double step) {
    bool event, terminate = false, early = false;
    double reached;
    if (fmi->version == 2)
        return FMI_CALL(fmi, FMI_STEP, int, void *, double, double, int)(fmi->instance, time, step, 1) <= FMI_WARNING;
    return FMI_CALL(fmi, FMI_STEP, int, void *, double, double, bool, bool *, bool *, bool *, double *)(
               fmi->instance, time, step, true, &event, &terminate, &early, &reached) <= FMI_WARNING && !terminate;
}

static void fmi_free(Fmi *fmi) { FMI_CALL(fmi, FMI_FREE, void, void *)(fmi->instance); }
