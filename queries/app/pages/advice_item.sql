-- The one row is the item of advice that is opened.

select team, subject, monthly_saving, monthly_amount as at_stake_each_month, evidence, assumptions,
    initcap(risk_level) || ' risk. ' || risk as risk, next_step, dismissed_by, dismissed_reason, id, title as _title
from advice
where id = $item
