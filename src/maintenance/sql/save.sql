update feedgate.maintenance_jobs
set progress = $2, error = null, succeeded_at = case when $3 then now() else succeeded_at end
where name = $1
