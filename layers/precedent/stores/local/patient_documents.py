"""Patients' documents in SQLite."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date

from precedent.stores.local.database import AMONG, Database, listed
from precedent.stores.patient_documents import PatientChange, PatientDocument

_SCHEMA = """
CREATE TABLE IF NOT EXISTS patient_documents (
    kind TEXT, patient INTEGER, org TEXT NOT NULL, patient_id TEXT NOT NULL, day TEXT NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (kind, patient)
)"""


class SqlitePatientDocuments:
    def __init__(self, db: Database) -> None:
        self._db = db
        db.ensure(_SCHEMA)

    def get(self, kind: str, patients: Collection[int]) -> dict[int, PatientDocument]:
        found = self._where(f"kind = ? AND patient {AMONG}", kind, listed(patients))
        return {document.patient: document for _, document in found}

    def put(self, kind: str, documents: Sequence[PatientDocument]) -> None:
        rows = [(kind, x.patient, x.org, x.patient_id, x.day.isoformat(), x.body) for x in documents]
        with self._db.lasting() as sql:
            sql.executemany("REPLACE INTO patient_documents VALUES (?, ?, ?, ?, ?, ?)", rows)

    def update(self, kind: str, patients: Collection[int], change: PatientChange) -> dict[int, PatientDocument]:
        with self._db.lasting() as sql:
            old = self.get(kind, patients)
            new = {patient: made for patient in set(patients) if (made := change(patient, old.get(patient)))}
            gone = [(kind, patient) for patient in old.keys() - new.keys()]
            sql.executemany("DELETE FROM patient_documents WHERE kind = ? AND patient = ?", gone)
            self.put(kind, [document for patient, document in new.items() if document != old.get(patient)])
        return new

    def scan(self) -> Iterator[tuple[str, PatientDocument]]:
        return self._where("1")

    def _where(self, condition: str, *values: object) -> Iterator[tuple[str, PatientDocument]]:
        query = f"SELECT kind, patient, org, patient_id, day, body FROM patient_documents WHERE {condition}"
        with self._db.faults():
            for kind, patient, org, patient_id, text, body in self._db.connection.execute(query, values):
                day = date.fromisoformat(text)
                yield kind, PatientDocument(patient=patient, org=org, patient_id=patient_id, day=day, body=body)
