# SQL against PostgreSQL: in the test's own process, and then through the `tine` command.
tine_tests(sql DIRECTORY engine LABEL sql LINK tine_sql_jobs tine_postgres_testing)
