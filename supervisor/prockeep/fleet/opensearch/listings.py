"""Lists of the fleet's jobs and events."""

from itertools import islice

from prockeep.fleet.opensearch.cluster import Cluster, Json, any_of, equal, within
from prockeep.fleet.opensearch.directory import JobDirectory
from prockeep.fleet.opensearch.documents import event_from, rank_of
from prockeep.fleet.shipped import ShippedJob
from prockeep.model import requests
from prockeep.model.results.admin import Host, Hosts
from prockeep.model.results.listings import Events, Jobs
from prockeep.model.transfers import Printer, PrinterList
from prockeep.model.units import format_time
from prockeep.store.db.statements import storable

_LISTED_HOSTS = 200
_EVENT_FIELDS = ["@timestamp", "uid", "reference", "sequence", "id", "kind", "detail"]


def hosts(cluster: Cluster) -> Hosts:
    of_each = {
        "live": {"filter": equal("active", True)},
        "failed": {"filter": equal("failed", True)},
        "reported": {"max": {"field": "@timestamp"}},
    }
    by_host = {"terms": {"field": "host", "size": _LISTED_HOSTS, "order": {"reported": "desc"}}, "aggs": of_each}
    found = (
        cluster.search(cluster.indexes.jobs, size=0, aggs={"hosts": by_host}).get("aggregations", {}).get("hosts", {})
    )
    return Hosts(list(map(_host, found.get("buckets", []))), more=bool(found.get("sum_other_doc_count")))


def _host(bucket: Json) -> Host:
    counts = bucket["doc_count"], bucket["live"]["doc_count"], bucket["failed"]["doc_count"]
    return Host(bucket["key"], *counts, format_time(bucket["reported"]["value"] / 1000))


def ps(directory: JobDirectory, request: requests.Ps) -> Jobs:
    found = list(directory.listed([equal("active", True)], 100))
    if request.all or request.recent:
        found += _last_ended(directory, [], None if request.all else request.recent)
    names = _names(directory, found)
    return Jobs([job.shown(names[job.uid]) for job in sorted(found, key=rank_of)])


def _last_ended(directory: JobDirectory, filters: list[Json], limit: int | None) -> list[ShippedJob]:
    by_end = directory.listed([*filters, equal("active", False)], limit or 100, [{"ended_at": "desc"}])
    return list(islice(by_end, limit))


def history(directory: JobDirectory, request: requests.History) -> Jobs:
    wanted = {"name": storable(request.name), "owner": storable(request.owner), "crashed": request.crashed}
    wanted["failed"] = request.failed and not request.crashed
    filters = [equal(field, value) for field, value in wanted.items() if value] + _live_during(request)
    if request.before:
        filters.append(within("rank", lt=rank_of(directory.resolve(request.before))))
    found = list(islice(directory.listed(filters, request.limit + 1), request.limit + 1))
    names = _names(directory, listed := found[: request.limit])
    return Jobs([job.shown(names[job.uid]) for job in listed], more=len(found) > request.limit)


def printers(directory: JobDirectory, request: requests.Printers) -> PrinterList:
    """Each job's end stands in for the time of its last output, which cannot be later."""
    filters = [within("size", gt=0), *_live_during(request)]
    active = list(directory.listed([*filters, equal("active", True)], 100))
    ended = _last_ended(directory, filters, request.limit)
    names = _names(directory, active + ended)
    listed = [Printer(names[job.uid], None) for job in active]
    listed += [Printer(names[job.uid], format_time(job.record.ended_at or 0)) for job in ended]
    return PrinterList(listed, len(ended) == request.limit)


def _live_during(request: requests.Timed) -> list[Json]:
    since, until = request.since, request.until_time
    filters = [any_of(equal("active", True), within("ended_at", gte=since.timestamp()))] if since else []
    return filters + ([within("created_at", lte=until.timestamp())] if until else [])


def _names(directory: JobDirectory, jobs: list[ShippedJob]) -> dict[str, str]:
    return directory.names((job.uid, job.reference) for job in jobs)


def events(cluster: Cluster, directory: JobDirectory, request: requests.EventsQuery) -> Events:
    """One job's events keep their ids. Those of many hosts are numbered by their times."""
    job = directory.resolve(request.job) if request.job else None
    number, order = "id" if job else "sequence", "desc" if request.after is None else "asc"
    filters = [equal("uid", job.uid)] if job else directory.scope.copy()
    filters += [] if request.after is None else [within(number, gt=request.after)]
    sort: list[Json] = [{number: order}, {"uid": order}]
    count = request.limit + 1
    found = list(islice(cluster.documents(cluster.indexes.events, filters, sort, _EVENT_FIELDS, count), count))
    page = found[: request.limit]
    if len(found) == count:  # two hosts can give one number, and `after` would skip the second
        page = [each for each in page if each[number] != found[-1][number]] or page
    names = directory.names((each["uid"], each["reference"]) for each in page)
    listed = [event_from(each, each[number], names[each["uid"]]) for each in page]
    return Events(sorted(listed, key=lambda event: event.id), len(found) == count, job.dropped_events if job else 0)
