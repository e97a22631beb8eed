"""A module for the API and for each set of pages. `app.py` lists their routers."""
