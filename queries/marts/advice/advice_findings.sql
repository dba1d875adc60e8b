-- One row is an item of advice from any lever. Its id stays the same for as long as its subject does.

with items as (
    select 'advised' as status, lever, subject, team, monthly_saving, title, evidence, assumptions, risk, risk_level, next_step from stopping_items
    union all by name
    select status, lever, subject, team, monthly_saving, monthly_amount, title, evidence, assumptions, risk, risk_level, next_step from sizing_items
    union all by name
    select status, lever, subject, team, monthly_saving, monthly_amount, hourly_commitment, title, evidence, assumptions, risk, risk_level, next_step
    from pricing_items
    union all by name
    select status, lever, subject, team, monthly_saving, monthly_amount, title, evidence, next_step from other_items
)

select
    concat(
        case status when 'advised' then lever when 'renewal' then 'renew' when 'capacity_to_fill' then 'fill' when 'idea' then 'idea'
            else 'unknown/' || lever end,
        '/', replace(subject, ' ', '_')
    ) as id,
    *
from items
