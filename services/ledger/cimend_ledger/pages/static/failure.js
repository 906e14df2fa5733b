// A failure's page and its logs.
