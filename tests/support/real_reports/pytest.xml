<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="2" failures="2" skipped="1" tests="8" time="0.200" timestamp="2026-12-29T17:17:11.594137+00:00" hostname="runner"><testcase classname="" name="tests.test_scales" time="0.000"><error message="collection failure">ImportError while importing test module '/home/runner/work/shop/shop/tests/test_scales.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_scales.py:1: in &lt;module&gt;
    import scales
E   ModuleNotFoundError: No module named 'scales'</error></testcase><testcase classname="tests.unit.test_cart.TestCart" name="test_total" time="0.001" /><testcase classname="tests.unit.test_cart.TestCart" name="test_total" time="0.001"><failure message="assert 3 == 4&#10; +  where 3 = sum([1, 2])">self = &lt;test_cart.TestCart object at 0x7fdfdd10a010&gt;

    def test_total(self):
&gt;       assert sum([1, 2]) == 4
E       assert 3 == 4
E        +  where 3 = sum([1, 2])

tests/unit/test_cart.py:8: AssertionError</failure></testcase><testcase classname="tests.unit.test_cart.TestCart" name="test_empty" time="0.000" /><testcase classname="tests.unit.test_cart" name="test_price[1.5]" time="0.001" /><testcase classname="tests.unit.test_cart" name="test_price[a::b c]" time="0.001" /><testcase classname="tests.unit.test_cart" name="test_price[a::b c]" time="0.001"><failure message="ValueError: could not convert string to float: 'a::b c'">price = 'a::b c'

    @pytest.mark.parametrize("price", ["1.5", "a::b c"])
    def test_price(price):
&gt;       assert float(price)
               ^^^^^^^^^^^^
E       ValueError: could not convert string to float: 'a::b c'

tests/unit/test_cart.py:15: ValueError</failure></testcase><testcase classname="tests.unit.test_cart" name="test_clock" time="0.051" /><testcase classname="tests.unit.test_cart" name="test_clock" time="0.050" /><testcase classname="tests.unit.test_cart" name="test_till" time="0.000" /><testcase classname="tests.unit.test_cart" name="test_till" time="0.000"><error message="failed on setup with &quot;KeyError: 'till'&quot;">@pytest.fixture
    def till():
&gt;       raise KeyError("till")
E       KeyError: 'till'

tests/unit/test_cart.py:24: KeyError</error></testcase><testcase classname="tests.unit.test_cart" name="test_later" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/home/runner/work/shop/shop/tests/unit/test_cart.py:29: unconditional skip</skipped></testcase></testsuite></testsuites>
