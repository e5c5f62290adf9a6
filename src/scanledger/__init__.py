"""The site: settings, URLs, the command line, local servers, accounts, the REST API and the demo."""
