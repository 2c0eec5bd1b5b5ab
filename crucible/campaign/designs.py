"""What a rule is asked to decide. Measuring and verifying both get it from here."""

from crucible.model.packs import Pack
from crucible.rules.promotion import BaselineStats, Design
from crucible.store.records import FrozenContract, Provenance


def families_of(pack: Pack, provenance: Provenance) -> dict[str, str]:
    excluded = set(provenance.excluded)
    return {task: family for task, family in pack.families.items() if task not in excluded}


def train_design(
    terms: FrozenContract,
    provenance: Provenance,
    pack: Pack,
    *,
    baseline: str,
    seed: int,
    stored: BaselineStats,
    margin: float = 0,
) -> Design:
    return Design(
        promotion=terms.promotion,
        budget=terms.budget,
        families=families_of(pack, provenance),
        contents=pack.contents,
        seed=seed,
        stored=stored,
        margin=margin,
        version=provenance.rule_version,
        metric=terms.metric,
        deterministic=terms.assay.get("deterministic", False),
        baseline_is_start=baseline == terms.start,
    )


def sealed_design(
    terms: FrozenContract,
    provenance: Provenance,
    pack: Pack,
    trials: int,
    stored: BaselineStats | None = None,
) -> Design:
    """`stored` is what train showed of the head, such as the noise of its checks."""
    fixed = terms.promotion.model_copy(update={"method": "fixed", "trials": trials})
    return Design(
        promotion=fixed,
        families=families_of(pack, provenance),
        contents=pack.contents,
        seed=terms.seed("sealed"),
        stored=stored or BaselineStats(),
        sealed=True,
        version=provenance.rule_version,
        metric=terms.metric,
        deterministic=terms.assay.get("deterministic", False),
    )
