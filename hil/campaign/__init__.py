"""Monte Carlo campaigns and sweeps: many in-process flights, with their results in one folder."""
