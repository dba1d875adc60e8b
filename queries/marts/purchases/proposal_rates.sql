-- One row is an instance family that the proposed purchase could cover, with its discount there, the hourly use that the company's
-- commitments cover already, and the purchase's hourly amount at public rates, before the company's own discount.

with families as (
    select family,
        sum(case when is_covered_type then use end) / nullif(sum(case when is_covered_type and use is not null then gpu_hours end), 0) as gpu_price,
        sum(case when is_covered_type and pricing = 'capacity_block' then cost end)::double
            / nullif(sum(case when is_covered_type and pricing = 'capacity_block' then gpu_hours end), 0) as block_gpu_price,
        sum(case when is_covered_type and is_open and state = 'idle' then gpu_hours else 0 end)
            / nullif(sum(case when is_covered_type and is_open and state in ('busy', 'idle') then gpu_hours end), 0) as idle_share,
        bool_and(period_end - period_start <= hours(1)) as is_hourly,
        bool_and(use is not null or pricing = 'capacity_block') as has_list_cost
    from proposal_ledger
    group by family
    having bool_or(is_covered_type)
),

priced as (
    select f.*, n.net_share, p.plan_type, p.hourly, p.instances, r.is_sold, t.gpus,
        coalesce(f.gpu_price * t.gpus, case when a.currency = 'USD' then s.price * n.net_share end) as instance_price,
        coalesce(p.price, f.block_gpu_price * t.gpus) as block_price,
        coalesce(p.discount, r.discount) as plan_discount,
        case when p.discount is not null or p.price is not null then 'given' when p.years is null then 'bill' else r.discount_source end as discount_source,
        coalesce(c.staying, 0) + case when p.replaces_ending then 0 else coalesce(c.ending, 0) end as owned
    from proposal p
    cross join advice_settings a
    cross join families f
    join net_prices n on n.family = f.family
    left join plan_rates r on r.family = f.family and r.years = p.years and r.plan_type = p.plan_type
    left join family_commitments c on c.family = f.family
    left join instance_types t on t.instance_type = catalog_type(p.instance_type)
    left join instance_specs s on s.instance_type = p.instance_type
)

select family, net_share, idle_share, is_hourly, has_list_cost, coalesce(is_sold, true) as is_sold, owned, discount_source,
    instance_price / gpus as gpu_price, discount,
    coalesce(hourly, instances * instance_price / net_share * (1 - discount)) as hourly
from (select *, case when plan_type = 'Capacity Block' then 1 - block_price / instance_price else plan_discount end as discount from priced)
