from pi_session_memory.cli import main

main()
