-- The other transactions that hold a lock on the log or on the partition $1, except for the lock mode that
-- vacuum takes.
select l.virtualtransaction as transaction,
       coalesce('process ' || l.pid || coalesce(' (' || nullif(a.application_name, '') || ')', ''),
                'a prepared transaction') as description
from pg_locks l left join pg_stat_activity a using (pid)
where l.relation in ('feedgate.events'::regclass, $1::regclass)
  and l.database = (select oid from pg_database where datname = current_database())
  and l.granted and l.mode <> 'ShareUpdateExclusiveLock' and l.pid is distinct from pg_backend_pid()
