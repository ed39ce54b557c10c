"""What the tests and the calibration share: data sets, scenarios and tolerances."""
