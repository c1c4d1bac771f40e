/* A control law in C. It flies the whole manoeuvre as it stands; change it into your own.
 * State feedback with two integrators. The globals are reset for each session. */
#include <stddef.h>

#include "fahv_law.h"

/* The keys of [controller], with their defaults: try --set controller.k_altitude=0.3. */
static const fahv_setting settings[] = {{"k_altitude", 0.2}, {"k_alpha", 8.5}, {"k_pitch_rate", 1.4}, {0}};
/* The names of out->signals. Each is recorded as law_NAME, and requirements can bound it. */
static const char *const signals[] = {"climb_cmd_ft_s", "phi_integral", "elevator_integral_rad", NULL};

static fahv_session session;
static double k_altitude, k_alpha, k_pitch_rate, integral[2], alpha;
static int engaged;

/* Optional: lets the settings change in flight. `values` are in the order of `settings`. */
const char *fahv_retune(const double *values) {
    /* Alpha is not zero in trim, so a new k_alpha would bump the elevator. The integrator cancels that. */
    integral[1] += (k_alpha - values[1]) * alpha;
    k_altitude = values[0], k_alpha = values[1], k_pitch_rate = values[2];
    return NULL;
}

/* Called when a session starts. Return NULL, or an error message to fail the flight. */
static const char *start(const fahv_session *opened, const double *values) {
    session = *opened;
    return fahv_retune(values);
}

/* Called on the real-time thread: do not allocate, print or wait here. */
static const char *step(const fahv_input *in, fahv_output *out) {
    const double *x = in->state;
    double speed_error = in->velocity_ref_ft_s - x[FAHV_VELOCITY_FT_S];
    double climb = in->altitude_ref_rate + k_altitude * (in->altitude_ref_ft - x[FAHV_ALTITUDE_FT]);
    double path_error = x[FAHV_GAMMA_RAD] - climb / x[FAHV_VELOCITY_FT_S];
    /* A positive elevator pitches the nose down. */
    double feedback[2] = {
        0.02 * in->velocity_ref_rate + 0.04 * speed_error,
        30 * path_error + k_alpha * x[FAHV_ALPHA_RAD] + k_pitch_rate * x[FAHV_PITCH_RATE_RAD_S],
    };
    double rate[2] = {0.02 * speed_error, 12 * path_error}, command[2];

    out->signals[0] = climb;
    for (int i = 0; i < 2; i++) {
        if (!engaged) integral[i] = session.actuators[i] - feedback[i]; /* start with no bump */
        command[i] = integral[i] + feedback[i];
        out->signals[1 + i] = integral[i];
        /* An integrator stops while its actuator is at a limit. */
        if (session.minimum[i] < command[i] && command[i] < session.maximum[i])
            integral[i] += rate[i] / session.rate_hz;
    }
    engaged = 1;
    alpha = x[FAHV_ALPHA_RAD];
    out->phi = command[0];
    out->elevator_rad = command[1];
    return NULL;
}

const fahv_law_v1 fahv_law = {
    .version = FAHV_LAW_VERSION,
    .needs = FAHV_RIGID_STATES,
    .settings = settings,
    .signals = signals,
    .start = start,
    .step = step,
};
