-- One row is an item of the bill, which is the text and tags that many lines share, in our own terms.
-- Only this model and `charges` know the vendors' line types and usage types.

with negated_plans as (
    select distinct payer_id, coalesce(savings_plan_arn, '') as plan from bill_items where line_type = 'SavingsPlanNegation'
),

written as (
    select
        l.*,
        b.has_reservation_costs,
        b.has_plan_costs,
        b.reached_at,
        -- boxusage, from USW2-BoxUsage:p4d.24xlarge. Letter case is ignored, since a spreadsheet can change it.
        split_part(split_part(lower(l.usage_type), ':', 1), '-', -1) as meter,
        l.line_type in ('Usage', 'DiscountedUsage', 'SavingsPlanCoveredUsage') as is_usage,
        -- A pod's split row repeats its instance's cost, and net figures already hold the discounts.
        l.parent_resource_id is not null or b.has_net and lower(l.line_type) like '%discount' as is_repeat,
        n.plan is not null and l.line_type in ('SavingsPlanCoveredUsage', 'SavingsPlanNegation') as is_negated,
        case
            when l.capacity_id is not null then l.capacity_id
            when l.reservation_arn ilike '%:capacity-reservation/%' or l.reservation_arn ilike '%:training-plan/%'
                or l.reservation_arn ilike 'cr-%' then l.reservation_arn
            when l.resource_id ilike '%:capacity-reservation/%' or l.resource_id ilike '%:training-plan/%'
                or l.resource_id ilike 'cr-%' then l.resource_id
        end as reserved_capacity_id
    from (select distinct * from bill_items) l
    join bills b on b.payer_id = l.payer_id
    left join negated_plans n on n.payer_id = l.payer_id and n.plan = coalesce(l.savings_plan_arn, '')
),

classified as (
    select
        *,
        -- Other services, such as EMR, bill a fee for the same instance-hours.
        coalesce(
            is_usage and instance_type is not null and parent_resource_id is null and has_usage
            and coalesce(lower(billing_entity), '') <> 'aws marketplace'
            and coalesce(lower(service), 'amazonec2') in
                ('amazonec2', 'amazonsagemaker', 'amazon elastic compute cloud', 'amazon sagemaker', 'amazon sagemaker ai')
            and coalesce(lower(capacity_status), 'used') = 'used'
            and (
                meter in ('boxusage', 'spotusage', 'dedicatedusage', 'hostboxusage', 'train', 'trspt', 'trainwarmpool',
                    'cluster', 'host', 'notebk', 'studio', 'processing', 'tsform', 'asyncinf')
                or is_focus and usage_type is null and description ilike '%Instance%hour%'
            ),
            false
        ) as is_running,
        case
            when is_usage and (meter in ('unusedbox', 'unusedded') or lower(capacity_status) = 'unused') then 'unused'
            when is_usage and (meter in ('reservation', 'dedicatedres') or lower(capacity_status) = 'reserved') then 'reserved'
            when is_focus or reserved_capacity_id is null then null
            when line_type in ('Fee', 'Usage', 'Refund') and meter in ('capacityblockfee', 'trainingplanupfrontfee') then 'fee'
            when line_type in ('Fee', 'Refund') and (reservation_arn = reserved_capacity_id or capacity_type ilike '%Block%')
                then 'fee'
        end as capacity_role,
        case
            when is_focus then focus_commitment_id
            else coalesce(savings_plan_arn, nullif(reservation_arn, coalesce(reserved_capacity_id, '')))
        end as discount_id,
        case
            when line_type like 'SavingsPlan%' or savings_plan_arn is not null then 'savings_plan'
            when line_type in ('DiscountedUsage', 'RIFee') and reserved_capacity_id is null then 'reserved_instance'
            when reservation_arn <> coalesce(reserved_capacity_id, '') then 'reserved_instance'
            when lower(focus_commitment_type) like '%saving%' or lower(focus_commitment_type) = 'spend'
                or focus_commitment_id ilike '%savingsplan%' then 'savings_plan'
            when lower(focus_commitment_type) like '%reserv%' or lower(focus_commitment_type) = 'usage'
                or focus_commitment_id ilike '%reserved-instances%' then 'reserved_instance'
        end as discount_kind
    from written
),

named as (
    select
        item_id,
        payer_id,
        billing_period,
        account_id,
        service,
        resource_id,
        instance_type,
        region,
        usage_type,
        line_type,
        invoice_id,
        tag_set_id,
        reached_at,

        case
            when parent_resource_id is not null then 'split'
            when line_type = 'SavingsPlanNegation' then 'negation'
            when line_type in ('RIFee', 'SavingsPlanRecurringFee') or lower(focus_commitment_status) = 'unused'
                or capacity_role = 'unused' then 'unused_commitment'
            when is_running and is_accelerator then 'gpu_time'
            else 'other'
        end as kind,
        -- An EC2 Instance Savings Plan names its family in the usage type.
        is_accelerator or line_type = 'SavingsPlanRecurringFee'
            and regexp_like(lower(coalesce(usage_type, '')), 'ec2sp:(p|g|gr|trn|inf|dl)[0-9]') as is_accelerator,
        stated_gpus,
        -- The id that telemetry and the node map use: an instance id, or an ARN's last part in lower case.
        case when is_running or parent_resource_id is not null then
            regexp_replace(lower(coalesce(parent_resource_id, resource_id)), '^arn:([^:]*:){4}(instance/)?', '')
        end as machine_id,
        case
            when not is_usage and line_type not in ('RIFee', 'SavingsPlanRecurringFee') then null
            when discount_kind = 'savings_plan' then 'savings_plan'
            when discount_kind = 'reserved_instance' then 'reserved'
            when lower(focus_pricing) = 'committed' then null
            when meter in ('spotusage', 'trspt') or lower(focus_pricing) = 'dynamic' then 'spot'
            when capacity_type ilike '%Block%' then 'capacity_block'
            when is_running or capacity_role = 'unused' then 'on_demand'
        end as pricing,

        discount_id,
        discount_kind,
        commitment_start,
        commitment_end,

        reserved_capacity_id as capacity_id,
        coalesce(capacity_role, case when is_running and reserved_capacity_id is not null then 'used' end) as capacity_role,
        coalesce(not is_focus and (capacity_role = 'fee' or capacity_type ilike '%Block%'
            or line_type = 'Usage' and reservation_arn = reserved_capacity_id), false) as names_a_block,

        -- What `charges` needs to price a line.
        is_focus,
        is_repeat,
        is_negated,
        has_reservation_costs,
        has_plan_costs,
        lower(focus_commitment_status) as commitment_status,
        usage_type ilike '%Accelerator-Hours' as counts_split_gpus
    from classified
)

-- No line of a plain item is changed by a commitment's other lines, so they skip `adjusted_lines`.
select *, capacity_role is null and kind <> 'unused_commitment' and (kind <> 'gpu_time' or pricing is distinct from 'on_demand') as is_plain
from named
