select wanted.name, job.succeeded_at, job.error,
       extract(epoch from now() - job.succeeded_at)::float8 as seconds_since_success
from unnest($1::text[]) with ordinality wanted (name, place)
left join feedgate.maintenance_jobs job using (name)
order by place
