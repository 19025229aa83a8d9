# scripts/soak runs soak.py. This shows that its judgement can fail.
tine_python_test(Soak.level level_test LABEL process)
