-- One row is an item, holder and state in one era, with its run and, before any ownership rule, its team.
-- The team is the first of: the holder's, the resource's tag, the account's.

with keys as (
    select item_id, holder_id, state, era, min(period_start) as period_start, max(period_end) as period_end
    from dated_parts
    group by 1, 2, 3, 4
),

owned as (
    select
        p.*,
        l.payer_id,
        l.billing_period,
        l.account_id,
        l.service,
        l.resource_id,
        l.instance_type,
        g.gpu_model,
        l.region,
        l.usage_type,
        l.line_type,
        l.invoice_id,
        l.pricing,
        l.tag_set_id,
        case when l.capacity_role = 'unused' then l.capacity_id else coalesce(l.discount_id, l.capacity_id) end as commitment_id,
        l.kind = 'gpu_time' or l.kind = 'unused_commitment' and coalesce(l.is_accelerator or c.is_gpu, false) as is_gpu,
        coalesce(
            h.run_name,
            case when l.kind <> 'unused_commitment' then t.run end,
            case when l.kind = 'gpu_time' then nullif(split_part(l.resource_id, ':training-job/', 2), '') end
        ) as run_name,
        coalesce(h.team, t.team, l.card_team, a.team, 'unassigned') as team,
        case
            when h.team is not null then h.team_source
            when t.team is not null then 'the resource''s team tag'
            when l.card_team is not null then 'the rate card'
            when a.team is not null then 'the account ' || l.account_id
        end as team_source,
        coalesce(h.owner, t.owner) as owner,
        coalesce(h.project, t.project) as project,
        coalesce(h.workload, t.workload, h.usual_workload, case when l.resource_id like '%:training-job/%' then 'training' end) as workload,
        h.namespace,
        h.job_partition,
        h.label_set_id
    from keys p
    join amortized_items l on l.item_id = p.item_id
    left join gpu_items g on g.item_id = p.item_id
    left join holders h on h.holder_id = p.holder_id
    left join tag_roles t on t.tag_set_id = l.tag_set_id
    left join team_claims a on a.kind = 'account' and a.value = lower(l.account_id)
    left join commitments c on c.commitment_id = l.discount_id and l.capacity_role is null
)

select row_number() over ()::bigint as holding_id, o.*, coalesce(r.run_id, o.run_name) as run_id
from owned o
left join run_renames r on r.run_name = o.run_name and o.period_start >= r.valid_from and o.period_start < r.valid_until
