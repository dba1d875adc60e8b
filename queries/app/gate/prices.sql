-- One row is what the company has lately paid for a GPU-hour of an instance type, on demand or as Spot: in one region, or
-- in all where the region is NULL. An old bill says less about today's price than the price list does.

select p.subject as instance_type, p.pricing = 'spot' as is_spot, p.region, p.price
from bill_reach r
join gpu_prices p on p.last_day >= to_unixtime(r.billed_until) - days(30) and p.last_day > to_unixtime($today) - days(120)
where p.level in ('type', 'type_in_region') and (p.level = 'type' or p.region is not null) and p.pricing in ('on_demand', 'spot')
