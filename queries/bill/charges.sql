-- One row is a bill line in our own terms, with what the invoice says and its amortized, net cost.
-- This is the only model that knows the vendors' line types and usage types.

with lines as (
    select
        l.*,
        b.has_reservation_costs,
        b.has_plan_costs,
        -- BoxUsage, from USW2-BoxUsage:p4d.24xlarge.
        split_part(split_part(l.usage_type, ':', 1), '-', -1) as meter,
        l.line_type in ('Usage', 'DiscountedUsage', 'SavingsPlanCoveredUsage') as is_usage,
        case
            -- A pod's split row repeats its instance's cost, and net figures already hold the discounts.
            when l.parent_resource_id is not null then 0
            when b.has_net and lower(l.line_type) like '%discount' then 0
            else coalesce(l.net_unblended_cost, l.unblended_cost, 0)
        end::decimal(28, 12) as billed_cost,
        coalesce(l.reservation_net_effective_cost, l.reservation_effective_cost) as reservation_cost,
        coalesce(l.plan_net_effective_cost, l.plan_effective_cost) as plan_cost,
        -- Unused plan commitment has no net column, so it is scaled as the plan's fee is.
        (coalesce(l.plan_net_recurring, l.plan_recurring, 0) + coalesce(l.plan_net_upfront, l.plan_upfront, 0))::double
            / nullif((coalesce(l.plan_recurring, 0) + coalesce(l.plan_upfront, 0))::double, 0) as plan_net_ratio,
        case
            when l.capacity_id is not null then l.capacity_id
            when l.reservation_arn like '%:capacity-reservation/%' or l.reservation_arn like '%:training-plan/%'
                or l.reservation_arn like 'cr-%' then l.reservation_arn
            when l.resource_id like '%:capacity-reservation/%' or l.resource_id like '%:training-plan/%'
                or l.resource_id like 'cr-%' then l.resource_id
        end as reserved_capacity_id
    from bill_lines l
    join bills b on b.payer_id = l.payer_id
),

classified as (
    select
        *,
        -- Other services, such as EMR, bill a fee for the same instance-hours.
        coalesce(
            is_usage and instance_type is not null and parent_resource_id is null and usage_amount > 0
            and coalesce(billing_entity, '') <> 'AWS Marketplace'
            and coalesce(service, 'AmazonEC2') in
                ('AmazonEC2', 'AmazonSageMaker', 'Amazon Elastic Compute Cloud', 'Amazon SageMaker', 'Amazon SageMaker AI')
            and coalesce(capacity_status, 'Used') = 'Used'
            and (
                meter in ('BoxUsage', 'SpotUsage', 'DedicatedUsage', 'HostBoxUsage', 'Train', 'TrSpt', 'TrainWarmPool',
                    'Cluster', 'Host', 'Notebk', 'Studio', 'Processing', 'Tsform', 'AsyncInf')
                or is_focus and usage_type is null and description like '%Instance%hour%'
                or is_focus and usage_type is null and description like '%Instance Hour%'
            ),
            false
        ) as is_running,
        case
            when is_usage and (meter in ('UnusedBox', 'UnusedDed') or capacity_status = 'Unused') then 'unused'
            when is_usage and (meter in ('Reservation', 'DedicatedRes') or capacity_status = 'Reserved') then 'reserved'
            when is_focus or reserved_capacity_id is null then null
            when line_type in ('Fee', 'Usage', 'Refund') and meter in ('CapacityBlockFee', 'TrainingPlanUpfrontFee') then 'fee'
            when line_type in ('Fee', 'Refund') and (reservation_arn = reserved_capacity_id or capacity_type like '%Block%')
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
            when lower(focus_commitment_type) like '%saving%' or focus_commitment_type = 'Spend'
                or focus_commitment_id like '%savingsplan%' then 'savings_plan'
            when lower(focus_commitment_type) like '%reserv%' or focus_commitment_type = 'Usage'
                or focus_commitment_id like '%reserved-instances%' then 'reserved_instance'
        end as discount_kind
    from lines
)

select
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
    usage_start,
    -- A month's reservation fee ends at 23:59:59.
    case when usage_end % 3600 = 3599 then usage_end + 1 else usage_end end as usage_end,
    usage_amount,

    case
        when parent_resource_id is not null then 'split'
        when line_type = 'SavingsPlanNegation' then 'negation'
        when line_type in ('RIFee', 'SavingsPlanRecurringFee') or focus_commitment_status = 'Unused'
            or capacity_role = 'unused' then 'unused_commitment'
        when is_running and is_accelerator then 'gpu_time'
        else 'other'
    end as kind,
    -- An EC2 Instance Savings Plan names its family in the usage type.
    is_accelerator or line_type = 'SavingsPlanRecurringFee'
        and regexp_like(coalesce(usage_type, ''), 'EC2SP:(p|g|gr|trn|inf|dl)[0-9]') as is_accelerator,
    stated_gpus,
    -- The id that telemetry and the node map use: an instance id, or an ARN's last part in lower case.
    case when is_running or parent_resource_id is not null then
        regexp_replace(lower(coalesce(parent_resource_id, resource_id)), '^arn:([^:]*:){4}(instance/)?', '')
    end as machine_id,
    case
        when not is_usage and line_type not in ('RIFee', 'SavingsPlanRecurringFee') then null
        when discount_kind = 'savings_plan' then 'savings_plan'
        when discount_kind = 'reserved_instance' then 'reserved'
        when focus_pricing = 'Committed' then null
        when meter in ('SpotUsage', 'TrSpt') or focus_pricing = 'Dynamic' then 'spot'
        when capacity_type like '%Block%' then 'capacity_block'
        when is_running or capacity_role = 'unused' then 'on_demand'
    end as pricing,

    discount_id,
    discount_kind,
    commitment_start,
    commitment_end,
    case
        when line_type = 'RIFee' then usage_amount
        when line_type = 'SavingsPlanRecurringFee' then plan_total_commitment
        when focus_commitment_status is not null then coalesce(focus_effective_cost, billed_cost)
    end::double as committed_quantity,
    case
        when line_type = 'RIFee' then reservation_unused_quantity
        when line_type = 'SavingsPlanRecurringFee' then plan_total_commitment - plan_used_commitment
        when focus_commitment_status = 'Unused' then coalesce(focus_effective_cost, billed_cost)
        when focus_commitment_status is not null then 0
    end::double as unused_quantity,

    reserved_capacity_id as capacity_id,
    coalesce(capacity_role, case when is_running and reserved_capacity_id is not null then 'used' end) as capacity_role,
    coalesce(not is_focus and (capacity_role = 'fee' or capacity_type like '%Block%'
        or line_type = 'Usage' and reservation_arn = reserved_capacity_id), false) as names_a_block,
    reservation_cost as block_effective_cost,
    reservation_count,
    reservation_hours,
    case when usage_type like '%Accelerator-Hours' then coalesce(split_usage, usage_amount) end as split_gpu_hours,

    -- A bill that lacks the amortization columns keeps its commitments on the invoice's basis.
    coalesce(line_type in ('DiscountedUsage', 'RIFee') and not has_reservation_costs
        or line_type in ('SavingsPlanCoveredUsage', 'SavingsPlanRecurringFee') and not has_plan_costs
        or line_type = 'DiscountedUsage' and reservation_cost is null
        or line_type = 'SavingsPlanCoveredUsage' and plan_cost is null, false) as lacks_amortization,
    billed_cost,
    case
        when parent_resource_id is not null then 0
        when is_focus then coalesce(focus_effective_cost, billed_cost)
        when line_type = 'DiscountedUsage' then coalesce(reservation_cost, billed_cost)
        when line_type = 'RIFee' and has_reservation_costs then
            coalesce(reservation_net_unused_upfront, reservation_unused_upfront, 0)
            + coalesce(reservation_net_unused_recurring, reservation_unused_recurring, 0)
        when line_type = 'SavingsPlanCoveredUsage' then coalesce(plan_cost, 0)
        when line_type = 'SavingsPlanRecurringFee' and has_plan_costs then
            (coalesce(plan_total_commitment - plan_used_commitment, 0)::double * coalesce(plan_net_ratio, 1))::decimal(28, 12)
        when line_type in ('SavingsPlanNegation', 'SavingsPlanUpfrontFee') then 0
        -- Upfront fees reach cost through the hours that they cover.
        when capacity_role = 'fee' or line_type = 'Fee' and discount_kind = 'reserved_instance' then 0
        else billed_cost
    end::decimal(28, 12) as cost,
    case when line_type <> 'SavingsPlanNegation' and parent_resource_id is null then list_cost end as list_cost
from classified
