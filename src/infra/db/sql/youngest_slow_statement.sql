-- For how many seconds the youngest of Feedgate's slow statements has been running; null if none is.
select extract(epoch from min(now() - query_start))::float8
from pg_stat_activity
where datname = current_database() and usename = session_user
  and application_name = current_setting('application_name')
  and state = 'active' and query_start < now() - interval '500 milliseconds'
