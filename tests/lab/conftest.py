"""The tests of `make test`. labs.py has the fixtures that give each of them a lab."""


def pytest_addoption(pluginmanager):
    pluginmanager.import_plugin("labs")
