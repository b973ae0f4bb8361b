"""Workers as jobs of SLURM, PBS, Grid Engine or LSF."""
