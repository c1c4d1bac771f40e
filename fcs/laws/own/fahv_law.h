/* A control law in C for fahv-hil. Define `fahv_law`, build a shared library, and fly it with
 * `--law liblaw.so`. Each session loads its own copy of the library, so keep the law's state in
 * globals: they start afresh, and no other flight shares them. */
#ifndef FAHV_LAW_H
#define FAHV_LAW_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FAHV_LAW_VERSION 1
#define FAHV_MAX_SIGNALS 64
#define FAHV_MAX_SETTINGS 256

/* Indices of `state`. Bit i of `valid` and of `needs` stands for state[i]. */
enum {
    FAHV_VELOCITY_FT_S, FAHV_GAMMA_RAD, FAHV_ALTITUDE_FT, FAHV_ALPHA_RAD, FAHV_PITCH_RATE_RAD_S,
    FAHV_ETA1, FAHV_ETA1_RATE, FAHV_ETA2, FAHV_ETA2_RATE, FAHV_ETA3, FAHV_ETA3_RATE, FAHV_STATES
};
#define FAHV_RIGID_STATES 0x1Fu

typedef struct {
    double rate_hz;
    int64_t delay_ticks;
    int64_t tick;                                /* of the first frame */
    double actuators[2], minimum[2], maximum[2]; /* each is {phi, elevator_rad} */
} fahv_session;

typedef struct {
    int64_t tick; /* jumps if the controller skipped frames to keep up with real time */
    double time_s;
    uint32_t valid;            /* which states are new in this frame */
    double state[FAHV_STATES]; /* the last valid value of each; NaN before its first */
    double velocity_ref_ft_s, velocity_ref_rate, velocity_ref_accel;
    double altitude_ref_ft, altitude_ref_rate, altitude_ref_accel;
} fahv_input;

typedef struct {
    double phi, elevator_rad; /* on entry, the last command */
    double *signals;          /* one for each name in `signals` */
} fahv_output;

typedef struct {
    const char *name; /* a key of [controller] */
    double value;     /* its default */
} fahv_setting;

/* `start` and `step` return NULL, or a message that fails the flight. */
typedef struct {
    int32_t version;              /* FAHV_LAW_VERSION */
    uint32_t needs;               /* `step` is first called once these states have been valid */
    const fahv_setting *settings; /* optional; ends with {0} */
    const char *const *signals;   /* optional; ends with NULL. NAME is recorded as law_NAME */
    const char *(*start)(const fahv_session *session, const double *settings); /* optional */
    const char *(*step)(const fahv_input *in, fahv_output *out);
    void (*stop)(void); /* optional */
} fahv_law_v1;

__attribute__((visibility("default"))) extern const fahv_law_v1 fahv_law;

/* Optional. Define it to let the settings change in flight. It is called between two steps, with all
 * the settings. To refuse them, change nothing and return a message; the flight then goes on. */
__attribute__((visibility("default"))) const char *fahv_retune(const double *settings);

#ifdef __cplusplus
}
#endif
#endif
