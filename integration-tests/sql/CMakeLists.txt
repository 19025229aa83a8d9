# SQL on the real engine, against PostgreSQL. ../data and ../node test it through the `tine` command.
tine_tests(sql DIRECTORY . LABEL sql LINK tine_sql_jobs tine_postgres_testing)
