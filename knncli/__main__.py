from knncli.cli.main import run

run()
