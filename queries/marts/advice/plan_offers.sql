-- One row is the Savings Plan to advise for an instance family, at the term of the settings. It is the instance plan, unless that
-- is not sold, or only the Compute plan's discount is known.

select family, case when family = 'SageMaker' then 'SageMaker' else plan_type end as plan_type, discount, most_discount, discount_source
from (
    select r.*, row_number() over (partition by family order by discount_source = 'guess', plan_type = 'Compute') as choice
    from advice_settings a
    join plan_rates r on r.years = a.commit_years::bigint
    where r.is_sold and r.plan_type <> 'Reservation'
)
where choice = 1
