"""The connection to OpenSearch. Every failure, even of one shard, becomes an error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opensearchpy import OpenSearch, exceptions
from urllib3 import Timeout

from prockeep.fleet.access import Access
from prockeep.fleet.failures import REFUSED, UNAVAILABLE, unreachable
from prockeep.fleet.opensearch.indexes import Indexes
from prockeep.fleet.settings import OPENSEARCH, without_credentials
from prockeep.model.errors import ProckeepError

Json = dict[str, Any]

_TIMEOUT = Timeout(connect=3, read=25)  # for each node; MCP clients give up after a minute
_FIRST_PAGE, _LARGEST_PAGE = 16, 500


class Cluster:
    """A client for the nodes in the settings."""

    def __init__(self, access: Access) -> None:
        nodes = access.settings.opensearch
        self.indexes = Indexes(access.settings.index)
        self.where = access.settings.shown_address(OPENSEARCH)
        self.quote = access.quote
        is_secure = any(node.startswith("https") for node in nodes)
        self._client = OpenSearch(
            list(map(without_credentials, nodes)),
            headers=_credentials(access),
            ssl_context=access.tls() if is_secure else None,
            timeout=_TIMEOUT,
            max_retries=len(nodes) - 1,
            retry_on_timeout=True,
        )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def asked(self) -> Iterator[OpenSearch]:
        """Give the client, and turn its exceptions into our errors."""
        try:
            yield self._client
        except exceptions.ConnectionError as error:
            raise unreachable(self.where, self.quote(error.info)) from None
        except exceptions.TransportError as error:
            raise self._refusal(error) from None
        except exceptions.SerializationError:
            raise self.not_opensearch() from None

    def search(self, index: str, **body: Any) -> Json:
        with self.asked() as client:
            found: Json = client.search(index=index, body=body, allow_partial_search_results=False)
        if not (isinstance(found, dict) and "_shards" in found):
            raise self.not_opensearch()
        if found["timed_out"] or found["_shards"]["successful"] < found["_shards"]["total"]:
            reasons = (
                f": {self.quote(reason_of(each.get('reason')))}" for each in found["_shards"].get("failures", ())
            )
            raise self._incomplete(f"some of its shards did not answer{next(reasons, '')}")
        return found

    def documents(
        self, index: str, filters: list[Json], sort: list[Json], fields: list[str], size: int = _FIRST_PAGE
    ) -> Iterator[Json]:
        """Yield all matching documents. Pages begin at `size` and grow, since most readers stop early."""
        body: Json = {"query": all_of(filters), "sort": sort, "_source": fields, "track_total_hits": False}
        size = min(size, _LARGEST_PAGE)
        while hits := self.search(index, size=size, **body)["hits"]["hits"]:
            yield from (hit["_source"] for hit in hits)
            if len(hits) < size:
                return
            body["search_after"], size = hits[-1]["sort"], min(4 * size, _LARGEST_PAGE)

    def total(self, index: str, filters: list[Json], field: str) -> int:
        found = self.search(index, size=0, query=all_of(filters), aggs={"total": {"sum": {"field": field}}})
        return int(found.get("aggregations", {}).get("total", {}).get("value", 0))

    def not_opensearch(self) -> ProckeepError:
        return ProckeepError(REFUSED, f"{self.where} does not answer as OpenSearch does", "check fleet.opensearch")

    def _refusal(self, error: exceptions.TransportError) -> ProckeepError:
        status, kind = error.status_code, error.error
        body = error.info.get("error") if isinstance(error.info, dict) else None
        said = f"{status} {self.quote(reason_of(body or kind))}".rstrip()
        if kind == "index_not_found_exception":
            message = f"{self.where} has no history under the name {self.indexes.prefix}"
            return ProckeepError(
                "not_found", message, "run `prockeep fleet flush` where jobs ran, or check fleet.index"
            )
        if kind == "cluster_block_exception":  # it can come as a 403, which says nothing of the credentials then
            return ProckeepError(UNAVAILABLE, f"{self.where} answered {said}", "lift that block, and try again")
        if status in (401, 403):
            hint = "set PROCKEEP_OPENSEARCH_USER and PROCKEEP_OPENSEARCH_PASSWORD, or fleet.credentials_file"
            return ProckeepError(REFUSED, f"{self.where} refused the credentials: {said}", hint)
        if status == 413:
            return ProckeepError("too_large", f"{self.where} refused a request as too large: {said}", "raise its limit")
        if status == 429 or (isinstance(status, int) and status >= 500):
            return self._incomplete(said)
        return ProckeepError(REFUSED, f"{self.where} answered {said}", "check fleet.opensearch, and its log")

    def _incomplete(self, why: str) -> ProckeepError:
        return ProckeepError(
            UNAVAILABLE, f"{self.where} cannot answer in full: {why}", "check its health, and try again"
        )


def reason_of(error: object) -> str:
    """Word an error of the server's, with its deepest cause, since the outer one may only say "all shards failed"."""
    if not isinstance(error, dict):
        return str(error or "")
    cause = error
    while isinstance(deeper := cause.get("caused_by") or next(iter(cause.get("root_cause") or ()), None), dict):
        cause = deeper
    parts = (each.get(key) for each in (error, cause) for key in ("type", "reason"))
    return ": ".join(dict.fromkeys(str(part) for part in parts if part))


def _credentials(access: Access) -> dict[str, str]:
    user, password, token = (
        access.variables.get(f"PROCKEEP_OPENSEARCH_{each}") for each in ("USER", "PASSWORD", "TOKEN")
    )
    if token:
        return access.header("authorization", f"Bearer {token}")
    if user:
        return access.basic_header(user, password or "")
    return next(filter(None, map(access.header_from_address, access.settings.opensearch)), {})


def all_of(filters: list[Json]) -> Json:
    return {"bool": {"filter": filters}}


def any_of(*filters: Json) -> Json:
    return {"bool": {"should": list(filters), "minimum_should_match": 1}}


def equal(field: str, value: object) -> Json:
    return {"term": {field: value}}


def within(field: str, **bounds: float) -> Json:
    return {"range": {field: bounds}}
