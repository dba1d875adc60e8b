-- One row is a charge that other lines may change, or the part of it that ran in one Capacity Block.
-- The bill need not say which block an instance ran in. Its line is then divided among the blocks of its type that had room.

with blocks_with_room as (
    select payer_id, region, instance_type, usage_start, usage_end, account, capacity_id,
        round(sum(share) over (partition by payer_id, region, instance_type, usage_start, usage_end, account order by capacity_id), 9)
            as share_after
    from month_block_shares
),

shares as (
    select *, coalesce(lag(share_after) over (
        partition by payer_id, region, instance_type, usage_start, usage_end, account order by share_after, capacity_id
    ), 0) as share_before
    from (
        select * from blocks_with_room
        union all by name
        select payer_id, region, instance_type, usage_start, usage_end, account, 1::double as share_after
        from blocks_with_room
        group by 1, 2, 3, 4, 5, 6
        having max(share_after) < 1
    )
),

keyed as (
    select c.*, coalesce(own.account, '') as block_account
    from capacity_charges c
    left join (select distinct payer_id, region, instance_type, usage_start, usage_end, account from blocks_with_room) own
        on own.payer_id = c.payer_id and own.region = coalesce(c.region, '') and own.instance_type = c.instance_type
        and own.usage_start = c.usage_start and own.usage_end = c.usage_end and own.account = c.account_id
),

parts as (
    select c.* except (block_account), s.capacity_id as block_id, coalesce(s.share_before, 0) as share_before,
        coalesce(s.share_after, 1) as share_after
    from keyed c
    left join shares s
        on s.payer_id = c.payer_id and s.region = coalesce(c.region, '') and s.instance_type = c.instance_type
        and s.usage_start = c.usage_start and s.usage_end = c.usage_end and s.account = c.block_account and c.may_be_prepaid
)

select
    * except (capacity_id, capacity_role, usage_amount, cost, billed_cost, list_cost, block_id, share_before, share_after),
    coalesce(capacity_id, block_id) as capacity_id,
    coalesce(capacity_role, case when block_id is not null then 'used' end) as capacity_role,
    part_between(usage_amount, share_before, share_after) as usage_amount,
    part_between(cost, share_before, share_after) as cost,
    part_between(billed_cost, share_before, share_after) as billed_cost,
    part_between(list_cost, share_before, share_after) as list_cost
from parts
