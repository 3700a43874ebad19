"""Pictures, DICOM and arrays to upright 8-bit frames."""
