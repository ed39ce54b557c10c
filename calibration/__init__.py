"""Evidence that the samplers are right and the intervals honest: `make calibrate`."""
