-- One row is a project, an owner or a dimension's value that some of the given tags have.

select 'project' as name, lower(project) as value from tag_roles where project is not null
union
select 'owner', lower(owner) from tag_roles where owner is not null
union
select dimension, lower(value) from tag_dimensions
