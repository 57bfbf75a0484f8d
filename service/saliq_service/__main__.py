from saliq_service.cli import main

main()
