"""Files in and out: images, DICOM studies, labels, the dataset folder and exports."""
