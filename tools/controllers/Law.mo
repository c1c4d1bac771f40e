// The law of `hil init --law`, in Modelica. To export it with OpenModelica:
//   echo 'loadFile("Law.mo"); buildModelFMU(Law, version="2.0", fmuType="cs");' > export.mos && omc export.mos
model Law
  parameter Real k_altitude = 0.2, k_alpha = 8.5, k_pitch_rate = 1.4;
  input Real velocity_ft_s(unit = "ft/s", start = 7820), altitude_ft(unit = "ft");
  input Real gamma_rad(unit = "rad"), alpha_rad(unit = "rad"), pitch_rate_rad_s(unit = "rad/s");
  input Real velocity_ref_ft_s, velocity_ref_rate, altitude_ref_ft, altitude_ref_rate;
  input Real start_phi, start_elevator_rad;
  output Real phi_cmd, elevator_cmd_rad(unit = "rad");
  output Real climb_cmd_ft_s, phi_integral, elevator_integral_rad;
protected
  Real speed_error, path_error;
initial equation
  phi_cmd = start_phi;
  elevator_cmd_rad = start_elevator_rad;
equation
  speed_error = velocity_ref_ft_s - velocity_ft_s;
  climb_cmd_ft_s = altitude_ref_rate + k_altitude * (altitude_ref_ft - altitude_ft);
  path_error = gamma_rad - climb_cmd_ft_s / velocity_ft_s;
  phi_cmd = phi_integral + 0.02 * velocity_ref_rate + 0.04 * speed_error;
  elevator_cmd_rad = elevator_integral_rad + 30 * path_error + k_alpha * alpha_rad + k_pitch_rate * pitch_rate_rad_s;
  der(phi_integral) = 0.02 * speed_error;
  der(elevator_integral_rad) = 12 * path_error;
end Law;
