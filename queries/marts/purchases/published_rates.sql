-- One row is the published discount of a No Upfront Savings Plan in us-east-1, or a plan that is not sold.
-- They come from third parties' copies of AWS's price list of late 2026.

select instance_family, years::bigint as years, plan_type, discount::double as discount, discount is not null as is_sold
from (values
    ('p4de', 1, 'EC2 Instance', 0.366), ('p4de', 3, 'EC2 Instance', 0.573),
    ('p5', 1, 'EC2 Instance', 0.37), ('p5', 3, 'EC2 Instance', 0.568), ('p5', 1, 'Compute', 0.2125), ('p5', 3, 'Compute', 0.2656),
    ('p5en', 1, 'EC2 Instance', 0.37), ('p5en', 3, 'EC2 Instance', 0.568),
    ('p6-b200', 1, 'EC2 Instance', null), ('p6-b200', 3, 'EC2 Instance', 0.568), ('p6-b200', 1, 'Compute', 0.2125), ('p6-b200', 3, 'Compute', 0.2656),
    ('p6-b300', 1, 'EC2 Instance', null), ('p6-b300', 3, 'EC2 Instance', 0.568), ('p6-b300', 1, 'Compute', 0.2125),
    ('g6e', 3, 'EC2 Instance', 0.568),
    ('g7e', 1, 'EC2 Instance', 0.37), ('g7e', 3, 'EC2 Instance', 0.568), ('g7e', 1, 'Compute', 0.2125), ('g7e', 3, 'Compute', 0.4168),
    ('sagemaker', 1, 'Compute', null), ('sagemaker', 3, 'Compute', null), ('sagemaker', 1, 'Reservation', null), ('sagemaker', 3, 'Reservation', null)
) as plans (instance_family, years, plan_type, discount)
