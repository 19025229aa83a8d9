# The files in deploy/. Only conda-forge has the programs for the chart, so only `ctest -C full` tests that.
tine_python_test(Deploy.monitoring monitoring_test LABEL deploy)
tine_python_test(Deploy.chart chart_test LABEL deploy CONFIGURATIONS full)
