import uuid


def test_groups_give_a_notice_once(cli, client):
    reader = ("--reader", uuid.uuid4().hex)
    job = cli(*reader, "start", "-c", "read _; echo level=error; exit 3").out.strip()
    client.send(job, "")
    client.wait(job)
    done = cli(*reader, "search", "--group-by", "level")
    assert (done.err.count(f"! {job}"), done.out) == (1, "1 group\nCOUNT VALUE\n1     error\n")
