from prockeep.model.callbacks import OutputUnwanted


def test_a_caller_that_wants_no_more_output_gets_none_and_still_the_outcome(client):
    pieces = []

    def take_one(stream, data):
        pieces.append(data)
        raise OutputUnwanted

    job = client.run("seq 1000000; exit 5", on_output=take_one).job
    assert (len(pieces), job.exit_code, job.lines) == (1, 5, 1_000_000)


def test_a_short_run_gives_the_same_reply_with_or_without_a_caller_in_the_loop(client):
    for command in ("true", "printf a; printf b >&2; exit 3", ["no-such-program"]):
        pieces = []
        plain, attended = client.run(command), client.run(command, on_output=lambda _, data, to=pieces: to.append(data))
        assert (attended.reason, attended.job.exit_status) == ("ended", plain.job.exit_status)
        assert (attended.output, b"".join(pieces).decode()) == (plain.output, plain.output.replace("\n", ""))
