"""The folder that `report` fills: pages, JSON and exports."""

from collections.abc import Collection
from pathlib import Path

from mmfwsrg.io.cases import reporting_errors
from mmfwsrg.io.exporters.coco import export_coco
from mmfwsrg.io.exporters.table import export_table
from mmfwsrg.structures import Case, CaseReport
from mmfwsrg.visualization.colours import Colours, disease_colours
from mmfwsrg.visualization.gallery import Gallery

from .inferencer import ReportInferencer


class ReportFolder:
    """The COCO file and the table cover the cases of earlier runs too, as the index does."""

    def __init__(
        self,
        folder: Path,
        inferencer: ReportInferencer,
        exports: Collection[str],
        colours: Colours | None = None,
    ) -> None:
        self.folder, self.inferencer, self.exports = folder, inferencer, exports
        self.gallery = Gallery(
            folder, disease_colours(inferencer.diseases, colours), inferencer.taught
        )
        self.unread: list[tuple[str, Exception]] = []
        self.not_exported: list[tuple[str, Exception]] = []
        self.count = 0

    def add(self, case: Case, report: CaseReport, name: str | None = None) -> bool:
        """`name` is one that the gallery gave the case. Tells whether all files were written."""
        self.gallery.write(name := name or self.gallery.claim(case), case, report)
        self.count, faults = self.count + 1, len(self.not_exported)
        if 'dicom-sr' in self.exports:
            from mmfwsrg.io.exporters.dicom_sr import export_dicom_sr  # It is slow to import.

            with reporting_errors(case.id, lambda *fault: self.not_exported.append(fault)):
                export_dicom_sr(self.folder / f'{name}.dcm', report)
        return len(self.not_exported) == faults

    def add_failure(self, case: str, error: Exception) -> None:
        self.unread.append((case, error))

    def finish(self) -> list[Path]:
        """Returns the index, and then the exports that cover all cases."""
        failures = {f'{n}. {case}': str(error) for n, (case, error) in enumerate(self.unread, 1)}
        written, known = [self.gallery.finish(failures)], self.inferencer
        if 'coco' in self.exports and self.count:
            time_series = known.checkpoint.spec.time_series
            written.append(
                export_coco(self.folder, self.gallery.stored(), known.diseases, time_series)
            )
        if 'csv' in self.exports and self.count:
            written.append(export_table(self.folder, self.gallery.stored()))
        return written
