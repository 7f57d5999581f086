from headstart.cli import app

app(prog_name="headstart")
