"""Writing documents to OpenSearch, and deleting the old ones."""

import json
import time

from prockeep.fleet.access import Access
from prockeep.fleet.failures import UNAVAILABLE, Rejection
from prockeep.fleet.opensearch import documents
from prockeep.fleet.opensearch.cluster import Cluster, Json, reason_of, within
from prockeep.fleet.opensearch.documents import Document
from prockeep.fleet.opensearch.indexes import TEMPLATE_VERSION
from prockeep.fleet.parcels import EventParcel, JobParcel, RequestRoom
from prockeep.model.errors import ProckeepError

_STORED = (200, 201, 409)  # with the last, a newer version is there already
_MALFORMED = ("mapper_parsing_exception", "document_parsing_exception")


class OpenSearchSender:
    room = RequestRoom(bytes=2 << 20, lines=50_000)

    def __init__(self, access: Access) -> None:
        self._cluster = Cluster(access)
        self._indexes = self._cluster.indexes
        self._max_age = access.settings.max_age

    def send_events(self, parcels: list[EventParcel]) -> Rejection:
        self._install_template()
        return self._send([documents.of_event(parcel, self._indexes) for parcel in parcels])

    def send_jobs(self, parcels: list[JobParcel]) -> Rejection:
        self._install_template()
        return self._send([each for parcel in parcels for each in documents.of_job(parcel, self._indexes)])

    def publish(self) -> None:
        with self._cluster.asked() as client:
            client.indices.refresh(index=self._indexes.all)

    def expire(self) -> None:
        if not self._max_age or (oldest := time.time() - self._max_age) < 0:
            return
        with self._cluster.asked() as client:
            for index in client.indices.get_alias(index=self._indexes.output):
                if self._indexes.has_expired(index, oldest):
                    client.indices.delete(index=index, ignore_unavailable=True)
            query = {"query": within("@timestamp", lt=int(oldest * 1000))}
            indexes = [self._indexes.jobs, self._indexes.events]
            client.delete_by_query(index=indexes, body=query, conflicts="proceed", ignore_unavailable=True)

    def close(self) -> None:
        self._cluster.close()

    def _install_template(self) -> None:
        """Install the template unless it is there.

        This comes before each request, since an index that a write makes without the template cannot be searched.
        """
        with self._cluster.asked() as client:
            found = client.indices.get_index_template(name=self._indexes.prefix, ignore=404)
            templates = found.get("index_templates", []) if isinstance(found, dict) else []
            if not any(each["index_template"].get("version", 0) >= TEMPLATE_VERSION for each in templates):
                client.indices.put_index_template(name=self._indexes.prefix, body=self._indexes.template())

    def _send(self, batch: list[Document]) -> Rejection:
        """Write documents in bulk. A request that is too large is sent in halves."""
        try:
            with self._cluster.asked() as client:
                answer = client.bulk(body="".join(map(_action, batch)))
        except ProckeepError as error:
            if error.code != "too_large":
                raise
            half = len(batch) // 2
            return self._send(batch[:half]).plus(self._send(batch[half:])) if half else Rejection(1, error.message)
        if not (isinstance(answer, dict) and len(answer.get("items", ())) == len(batch)):
            raise self._cluster.not_opensearch()
        # The request as a whole succeeds even when its items fail.
        errors = [each["index"]["error"] for each in answer["items"] if each["index"]["status"] not in _STORED]
        if not errors:
            return Rejection()
        passing = [each for each in errors if not _blames_the_document(each)]
        reason = self._cluster.quote(reason_of((passing or errors)[0]))
        said = f"{self._cluster.where} did not store {len(errors):,} documents: {reason}"
        if passing:
            raise ProckeepError(UNAVAILABLE, said, "mend that on the server; they are sent again")
        return Rejection(len(errors), said)


def _blames_the_document(error: Json) -> bool:
    """Tell whether the server can never take a document. In doubt it is sent again, since that loses nothing.

    Neither a 400 nor `illegal_argument_exception` tells: a cluster at its limit of shards answers so too.
    """
    return error.get("type") in _MALFORMED or "immense term" in reason_of(error)


def _action(document: Document) -> str:
    action = {
        "_index": document.index_name,
        "_id": document.id,
        "version": document.version,
        "version_type": "external_gte",
    }
    return f"{json.dumps({'index': action})}\n{json.dumps(document.source)}\n"
