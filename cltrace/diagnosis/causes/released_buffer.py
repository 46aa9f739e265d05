"""A launch was given a buffer that had been released, and then failed or crashed."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.hazards.released_buffer import ReleasedBuffer


def _rule(case: Case) -> Verdict | None:
    facts = case.facts
    launches = [*phrases.refused_launch(facts), *facts.launches]
    is_explained = any(
        joined.has("hardware", "lost") or joined.names_another for joined in case.joined
    )
    if not case.shows_fault or is_explained:
        return None
    for hazard in (each for each in case.hazards if isinstance(each, ReleasedBuffer)):
        words = hazard.words(None)
        given = [c for c in launches if any(use.buffer == hazard.buffer for use in c.buffers)]
        if given:
            is_alone = len({call.kernel for call in launches}) == 1
            return Verdict(
                Basis.THE_CALL_ITSELF if facts.on_device else Basis.CIRCUMSTANCES,
                CONFIRMED if is_alone else LIKELY,
                words.summary,
                [*words.evidence, phrases.unfinished_work(facts)],
                [*words.advice, *(phrases.restart(case) if facts.on_device else [])],
                suspects=given[:1],
                action=actions.RESTART if case.error and facts.on_device else None,
            )
    return None


CAUSE = Cause("released_buffer", "Released buffer", _rule, actions.FIX)
