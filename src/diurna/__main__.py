from diurna.cli import main

main()
