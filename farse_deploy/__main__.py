from farse_deploy.cli import main

main(prog_name="farse-deploy")
