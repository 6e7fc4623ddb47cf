"""One organization's contracts as tables, for the terminal."""

from precedent.monitoring.report import Block, Grid, Heading, Report
from precedent.service.costs.contracts import OrgContracts, in_words
from precedent.service.costs.underpaid import NOT_PRICED

LOW_CHARGES_SHOWN = 25


def contracts_report(found: OrgContracts) -> Report:
    blocks: list[Block] = [f"Medicare locality: {found.locality or 'not set'}.", NOT_PRICED]
    rows = [
        [x.id, x.payer_id, x.plan_type or "all", str(x.starts), str(x.ends or ""), x.terms()] for x in found.contracts
    ]
    blocks.append(Grid(["Id", "Payer", "Plans", "From", "To", "Terms"], rows) if rows else "There is no contract yet.")
    if rows := [[x.payer_id, x.plan_type, in_words(x)] for x in found.inferred]:
        blocks += [Heading("What other payers allow"), Grid(["Payer", "Plans", "Their remittances show"], rows)]
        blocks.append("To hold a payer to its percentage: `precedent contracts confirm --payer ID`.")
    elif not found.contracts:
        blocks.append(
            "To see what percentage of Medicare each payer allows, load its fee schedule and run `costs train`."
        )
    if rows := [[x.payer_id, x.code, f"${x.cents / 100:,.2f}", x.by] for x in found.accepted]:
        blocks += [Heading("Accepted rates"), Grid(["Payer", "Code", "Rate", "By"], rows)]
    if rows := [
        [x.payer_id, x.code, *(f"${y:,.2f}" for y in (x.charge, x.rate, x.forgone)), f"{x.lines:,}"]
        for x in found.low_charges[:LOW_CHARGES_SHOWN]
    ]:
        columns = ["Payer", "Code", "Charge", "Contract rate", "Given up", "Lines"]
        blocks += [Heading("Charges below the contract's rate"), Grid(columns, rows)]
    return Report(f"Contracts of {found.provider_org_id}" if found.provider_org_id else "Contracts", blocks)
