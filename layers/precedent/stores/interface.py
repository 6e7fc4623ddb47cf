"""All the stores as one value, which is what the service is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from precedent.engine.scoring import Outside
from precedent.stores.audit import Audit
from precedent.stores.decisions import Decisions
from precedent.stores.documents import Documents
from precedent.stores.log import OutcomeLog
from precedent.stores.models import Models
from precedent.stores.patient_documents import PatientDocuments
from precedent.stores.reference import ReferenceStore
from precedent.stores.tombstones import TombstoneCopy
from precedent.stores.worklist import Worklist

if TYPE_CHECKING:
    from precedent.stores.aws.log_copy import LogCopy
    from precedent.stores.local.database import Database


@dataclass
class Stores:
    log: OutcomeLog
    decisions: Decisions
    documents: Documents
    models: Models
    audit: Audit
    worklist: Worklist
    patient_documents: PatientDocuments
    outside: Outside = field(default_factory=Outside)
    tombstones: TombstoneCopy | None = None
    scrub: Callable[[], None] = lambda: None  # wipes what deleting leaves behind
    database: "Database | None" = None  # of a home folder
    log_copy: "LogCopy | None" = None  # on AWS

    @cached_property
    def reference(self) -> ReferenceStore:
        return ReferenceStore(self.documents, self.models.artifacts)
