-- One row is everything that ledger rows say besides times and amounts, with the holdings that it describes.

select
    p.billing_period,
    p.payer_id,
    p.provider,
    p.account_id,
    p.service,
    p.resource_id,
    p.instance_type,
    p.gpu_model,
    p.region,
    p.usage_type,
    p.line_type,
    p.invoice_id,
    p.pricing,
    p.commitment_id,
    t.team,
    t.team_source,
    t.shared_pool,
    p.owner,
    p.project,
    p.workload,
    p.run_id,
    p.state,
    p.is_gpu,
    p.tag_set_id,
    p.label_set_id,
    d.dimension_set_id,
    s.currency,
    r.currency as original_currency,
    r.rate as exchange_rate,
    coalesce(b.is_provisional, m.is_running) as provisional,
    min(p.holding_id) as label_id,
    array_agg(p.holding_id) as holding_ids
from holdings p
join holding_teams t on t.holding_id = p.holding_id
left join (select distinct holding_id, dimension_set_id from holding_dimensions) d on d.holding_id = p.holding_id
left join bills b on b.payer_id = p.payer_id
left join exchange_rates r on r.payer_id = p.payer_id
cross join settings s
cross join month m
group by all
