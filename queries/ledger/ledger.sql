-- One row is a resource, holder and state, for an hour (GPU time) or a day (the rest), at one price.

select
    p.period_start,
    p.period_end,
    p.billing_period,
    p.payer_id,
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
    coalesce(o.team, p.team) as team,
    coalesce(o.rule_name, p.team_source) as team_source,
    shared.name as shared_pool,
    p.owner,
    p.project,
    p.workload,
    p.run_id,
    p.state,
    p.is_gpu,
    p.tag_set_id,
    p.label_set_id,
    s.currency,
    coalesce(b.is_provisional, m.is_running) as provisional,
    sum(p.gpu_hours::decimal(28, 12))::double as gpu_hours,
    sum(p.cost) as cost,
    sum(p.billed_cost) as billed_cost,
    sum(p.list_cost) as list_cost
from owned_parts p
left join rule_outcomes o on o.part_id = p.part_id
left join rules shared on shared.rule_id = o.shared_rule_id
left join bills b on b.payer_id = p.payer_id
cross join settings s
cross join month m
group by all
