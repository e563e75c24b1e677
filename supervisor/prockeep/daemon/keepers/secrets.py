"""What `mask` covers for a job."""

from prockeep.masking.discovery import finder_for
from prockeep.masking.finder import SecretFinder
from prockeep.model.caller import Inherited
from prockeep.model.record import Spec
from prockeep.model.values import replace


def finder_of(spec: Spec, inherited: Inherited | None) -> SecretFinder:
    """Make the finder of a job's secrets. For a job that is not masked, it finds none."""
    if not spec.mask:
        return SecretFinder({}, finds_tokens=False)
    return finder_for(inherited.environment if inherited else spec.env, spec.command)


def with_shown_command(spec: Spec, inherited: Inherited) -> Spec:
    """Store the masked command, since the environment that tells its secrets is gone once the job has ended."""
    shown = list(map(finder_of(spec, inherited).masked, spec.command)) if spec.mask else spec.command
    return spec if shown == spec.command else replace(spec, masked_command=shown)
