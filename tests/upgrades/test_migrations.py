from django.core.management import call_command


def test_the_migrations_match_the_models(site, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out
