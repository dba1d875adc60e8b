-- One row is a payer's month, with how much of its GPU cost has an owner and telemetry.

select billing_period as month, payer_id as payer, provisional, billed_cost, cost,
    owned_gpu_cost::double / nullif(gpu_cost::double, 0) as gpu_cost_owned_share,
    measured_gpu_cost::double / nullif(gpu_time_cost::double, 0) as gpu_cost_measured_share,
    billing_period as _period, payer_id as _payer
from months
order by 1 desc, 2
